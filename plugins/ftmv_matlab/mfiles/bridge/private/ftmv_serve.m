function reply = ftmv_serve(request)
% FTMV_SERVE  Carry out a request. Trained models stay here, each under its key.

persistent models
if isempty(models)
  models = struct();
  mlock();  % A toolbox's "clear all" must not take the models with it.
end
models = rmfield(models, request.free(isfield(models, request.free)));
if ~strcmp(pwd(), request.cwd)
  cd(request.cwd);
end
if isfield(request, 'folders')
  ftmv_use_folders(request.folders, request.subfolders);
end

reply = struct();
switch request.action
  case 'start'
    reply.pid = ftmv_start(request.bases);
  case 'list'
    reply.keys = fieldnames(models);
  case 'train'
    model = [];
    for k = 1:numel(request.calls)
      outputs = ftmv_call(request.calls{k}, model);
      model = outputs{1};
    end
    [reply.snapshot, reply.obstacle] = ftmv_snapshot(model);
    reply.can_invert = isobject(model) && ismethod(model, 'invert');
    models.(request.key) = model;
  case 'restore'
    models.(request.key) = ftmv_restore(request.snapshot);
  case 'apply'
    outputs = ftmv_call(request.call, models.(request.key));
    reply.outputs = outputs(request.wanted);
  case 'describe'
    [reply.parts, reply.descriptions] = ftmv_describe(models.(request.key));
end
end

function pid = ftmv_start(bases)
addpath(bases, '-end');  % Last, so that FieldTrip's own classes win where they are present.
if ftmv_is_octave()
  pid = getpid();
else
  pid = feature('getpid');
end
end

function outputs = ftmv_call(call, model)
inputs = call.inputs;
if call.model_at
  inputs{call.model_at} = model;
end
outputs = cell(1, call.nout);
before = path();
try
  [outputs{:}] = feval(call.name, inputs{:});
catch problem
  ftmv_mend_path(before);
  is_missing = any(strcmp(problem.identifier, {'Octave:undefined-function', 'MATLAB:UndefinedFunction'})) ...
    || strncmp(problem.message, 'feval:', 6);
  if is_missing && ~isempty(strfind(problem.message, ['''' call.name '''']))
    error('ftmv:missing', '%s Check the name, and set folder to where its file is.', ...
      [regexprep(problem.message, '\.$', '') '.']);
  end
  rethrow(problem);
end
ftmv_mend_path(before);
end

function ftmv_mend_path(before)
% A toolbox that calls restoredefaultpath takes this bridge off the path.
if ~strcmp(before, path())
  lost = setdiff(strsplit(before, pathsep()), strsplit(path(), pathsep()), 'stable');
  if ~isempty(lost)
    addpath(lost{:}, '-end');
  end
end
end

function [parts, descriptions] = ftmv_describe(trained)
% What an object's own model method says, or else the numbers that a model holds.
parts = {};
descriptions = {};
if isobject(trained) && ismethod(trained, 'model')
  [parts, descriptions] = model(trained);
  if ~iscell(parts)
    parts = {parts};
  end
  if ~iscell(descriptions)
    descriptions = {descriptions};
  end
elseif ftmv_is_real(trained)
  parts = {trained};
  descriptions = {'model'};
elseif isstruct(trained) && isscalar(trained)
  names = fieldnames(trained);
  values = struct2cell(trained);
  kept = cellfun(@ftmv_is_real, values);
  parts = values(kept);
  descriptions = names(kept);
end
end
