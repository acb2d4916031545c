function packed = ftmv_pack(value)
% FTMV_PACK  A value as {header, part, ...}, in the form that wire.py describes.

if isa(value, 'string') && isscalar(value)
  value = char(value);
end
if ftmv_is_real(value)
  packed = {[1 + islogical(value), size(value)], double(full(value(:).'))};
elseif ischar(value)
  text = reshape(value.', 1, []);
  if ~ftmv_is_octave()  % Octave's characters are UTF-8 bytes already.
    text = unicode2native(text, 'UTF-8');
  end
  packed = {3, uint8(text)};
elseif iscell(value)
  packed = [{5}, cellfun(@ftmv_pack, reshape(value, 1, []), 'UniformOutput', false)];
elseif isstruct(value) && isscalar(value) && isfield(value, 'ftmv_bytes')
  % Marked, as a toolbox's own uint8 values are numbers.
  packed = {4, value.ftmv_bytes};
elseif isstruct(value) && isscalar(value)
  fields = ftmv_pack(struct2cell(value));
  packed = [{6, ftmv_pack(fieldnames(value))}, fields(2:end)];
elseif isnumeric(value)
  packed = ftmv_pack('<complex numbers>');
else
  packed = ftmv_pack(['<' class(value) '>']);
end
end
