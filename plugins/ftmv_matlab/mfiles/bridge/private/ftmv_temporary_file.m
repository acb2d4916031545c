function [file, cleanup] = ftmv_temporary_file()
% FTMV_TEMPORARY_FILE  A new file's name. The file is deleted when the caller lets go of CLEANUP.
file = [tempname() '.mat'];
cleanup = onCleanup(@() ftmv_delete(file));
end

function ftmv_delete(file)
if exist(file, 'file')
  delete(file);
end
end
