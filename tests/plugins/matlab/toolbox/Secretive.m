classdef Secretive < handle
  properties (SetAccess = private)
    level
  end
  methods
    function obj = train(obj, ~, Y)
      obj.level = mean(Y);
    end
    function Y = test(obj, X)
      Y = repmat(obj.level, size(X, 1), 1);
    end
  end
end
