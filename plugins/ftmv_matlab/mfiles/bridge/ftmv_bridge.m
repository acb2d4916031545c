function packed = ftmv_bridge(packed)
% FTMV_BRIDGE  Serve one request from Python. Nothing in a request is evaluated as code.
%
% Functions in this folder start with ftmv_, as feval would prefer them to a toolbox's own.

request = ftmv_unpack(packed);
printed = evalc('reply = ftmv_attempt(request);');
reply.serial = request.serial;
reply.printed = printed;
packed = ftmv_pack(reply);
end

function reply = ftmv_attempt(request)
try
  reply = ftmv_serve(request);
catch problem
  reply = struct('error', problem.message, 'stack', {ftmv_places(problem.stack)});
end
end

function places = ftmv_places(stack)
% The toolbox's own part of the stack, which ends where the bridge called it.
places = {};
for k = 1:numel(stack)
  if ~isempty(strfind(stack(k).file, fileparts(mfilename('fullpath'))))
    break
  end
  places{end + 1} = sprintf('%s, line %d', stack(k).name, stack(k).line); %#ok<AGROW>
end
end
