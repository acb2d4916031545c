function output = troubled_test(~, X, trouble)
switch trouble
  case 'short'
    output = ones(size(X, 1) - 1, 1);
  case 'zero'
    output = zeros(size(X, 1), 1);
  case 'struct'
    output = struct('labels', 1);
  case 'complex'
    output = X + 1i;
  case 'error'
    error('toolbox:unhappy', 'no such trial');
end
end
