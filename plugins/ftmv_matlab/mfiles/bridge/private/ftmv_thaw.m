function value = ftmv_thaw(value)
% FTMV_THAW  Make again the objects that FTMV_FREEZE replaced.

if iscell(value)
  value = cellfun(@ftmv_thaw, value, 'UniformOutput', false);
elseif isstruct(value) && isfield(value, 'ftmv_class')
  value = ftmv_object(value.ftmv_class, ftmv_thaw(value.state));
elseif isstruct(value)
  value = reshape(cell2struct(ftmv_thaw(struct2cell(value)), fieldnames(value), 1), size(value));
end
end

function object = ftmv_object(name, state)
if isempty(meta.class.fromName(name))
  error('ftmv:missing', 'The class %s is not on the path. Set folder to where its file is.', name);
elseif strcmp(name, 'containers.Map')
  object = containers.Map('KeyType', state{1}, 'ValueType', state{2});
  for k = 1:numel(state{3})
    object(state{3}{k}) = state{4}{k};
  end
elseif all(ismember({'saveobj', 'loadobj'}, methods(name)))
  loader = str2func([name '.loadobj']);  % Given the name, feval finds Octave's own loadobj.
  object = loader(state);
else
  object = feval(name);
  for field = fieldnames(state).'
    object.(field{1}) = state.(field{1});
  end
end
end
