function [value, has_objects] = ftmv_freeze(value, depth)
% FTMV_FREEZE  Replace classdef objects, which Octave cannot save, by structs for FTMV_THAW.

if depth > 60
  error('ftmv:unsaved', 'it nests more than 60 levels deep, or contains itself.');
end
has_objects = false;
if iscell(value)
  for k = find(~cellfun(@(item) isnumeric(item) || ischar(item), value(:).'))
    [value{k}, found] = ftmv_freeze(value{k}, depth + 1);
    has_objects = has_objects || found;
  end
elseif isstruct(value)
  [fields, has_objects] = ftmv_freeze(struct2cell(value), depth);
  if has_objects
    value = reshape(cell2struct(fields, fieldnames(value), 1), size(value));
  end
elseif isobject(value) && ftmv_is_classdef(value)
  state = ftmv_freeze(ftmv_state(value), depth + 1);
  value = struct('ftmv_class', class(value), 'state', {state});
  has_objects = true;
end
end

function answer = ftmv_is_classdef(object)
try
  answer = ~isempty(metaclass(object));
catch
  answer = false;  % An object of an @folder, which Octave saves itself.
end
end

function state = ftmv_state(object)
if isa(object, 'containers.Map')
  state = {object.KeyType, object.ValueType, keys(object), values(object)};
elseif ismethod(object, 'saveobj') && ismethod(object, 'loadobj')
  state = saveobj(object);
else
  state = ftmv_properties(object);
end
end

function state = ftmv_properties(object)
% The properties to set in a new object, to make it like this one.
advice = 'Give the class saveobj and a static loadobj.';
try
  blank = feval(class(object));
catch
  error('ftmv:unsaved', '%s cannot be made without arguments. %s', class(object), advice);
end
warning('off', 'Octave:classdef-to-struct', 'local');
[current, initial, state] = deal(struct(object), struct(blank), struct());
description = metaclass(object);
for k = 1:numel(description.PropertyList)
  property = description.PropertyList{k};
  name = property.Name;
  if property.Constant || property.Dependent || property.Transient
    continue
  elseif isequal(property.SetAccess, 'public')
    state.(name) = current.(name);
  elseif ~isequaln(current.(name), initial.(name))
    error('ftmv:unsaved', 'the property %s of %s is not public. %s', name, class(object), advice);
  end
end
end
