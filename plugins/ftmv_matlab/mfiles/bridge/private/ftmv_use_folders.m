function ftmv_use_folders(folders, subfolders)
% FTMV_USE_FOLDERS  Put a toolbox first on the path, so that it wins over one with the same names.

persistent last
% Changing the path is slow, and most requests are for the same toolbox as the one before.
if isempty(folders) || isequal(last, {folders, subfolders, path()})
  return
end
for k = numel(folders):-1:1
  if subfolders
    addpath(genpath(folders{k}));
  else
    addpath(folders{k});
  end
end
last = {folders, subfolders, path()};
end
