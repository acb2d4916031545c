function [snapshot, obstacle] = ftmv_snapshot(model)
% FTMV_SNAPSHOT  The bytes of a file that holds the model, or the reason why there is none.

snapshot = struct('ftmv_bytes', zeros(1, 0, 'uint8'));
obstacle = '';
[file, cleanup] = ftmv_temporary_file(); %#ok<ASGLU>
try
  if ftmv_is_octave()
    [model, has_objects] = ftmv_freeze(model, 0); %#ok<ASGLU>
    save('-binary', file, 'model', 'has_objects');  % Its MAT files cannot hold function handles.
  else
    % What MATLAB cannot save, it leaves out with only a warning.
    lastwarn('');
    save(file, 'model', '-v7');
    if ~isempty(lastwarn())
      error('ftmv:unsaved', '%s', lastwarn());
    end
  end
  handle = fopen(file, 'r');
  snapshot.ftmv_bytes = fread(handle, [1, Inf], '*uint8');
  fclose(handle);
catch problem
  obstacle = problem.message;
end
end
