function model = ftmv_restore(snapshot)
% FTMV_RESTORE  The model that FTMV_SNAPSHOT saved.

[file, cleanup] = ftmv_temporary_file(); %#ok<ASGLU>
handle = fopen(file, 'w');
fwrite(handle, snapshot, 'uint8');
fclose(handle);
saved = load(file);
model = saved.model;
if isfield(saved, 'has_objects') && saved.has_objects
  model = ftmv_thaw(model);
end
end
