function value = ftmv_unpack(packed)
% FTMV_UNPACK  The value that {header, part, ...} stands for, in the form that wire.py describes.

header = packed{1};
parts = reshape(packed(2:end), 1, []);
switch header(1)
  case 1
    value = reshape(parts{1}, header(2:end));
  case 2
    value = reshape(parts{1}, header(2:end)) ~= 0;
  case 3
    if isempty(parts{1})
      value = '';
    elseif ftmv_is_octave()
      value = char(parts{1});
    else
      value = native2unicode(parts{1}, 'UTF-8');
    end
  case 4
    value = parts{1};
  case 5
    value = reshape(cellfun(@ftmv_unpack, parts, 'UniformOutput', false), header(2:end));
  case 6
    names = ftmv_unpack(parts{1});
    value = struct();
    for k = 1:numel(names)
      value.(names{k}) = ftmv_unpack(parts{k + 1});
    end
end
end
