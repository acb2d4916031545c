function model = troubled_train(X, Y, trouble)
model = centroid_train(X, Y);
switch trouble
  case 'error'
    disp('reading the data');
    error('toolbox:unhappy', '%s', 'it''s "100%" singular');
  case 'exit'
    exit(3);
  case 'sleep'
    fclose(fopen('asleep', 'w'));
    pause(120);
  case 'clear'
    evalin('base', 'clear all');
    restoredefaultpath();
  case 'print'
    disp('PEXPECT_PROMPT> converged');
end
end
