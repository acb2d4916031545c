function model = describe_train(value)
% What MATLAB makes of a value, as numbers.
model.class = double(class(value));
model.size = size(value);
if ischar(value)
  value = unicode2native([value '.'], 'UTF-8');
elseif iscell(value) && ~isempty(value)
  value = double(strjoin(cellfun(@class, value(:)', 'UniformOutput', false)));
elseif isstruct(value)
  value = double(strjoin(fieldnames(value)'));
end
model.content = value;
end
