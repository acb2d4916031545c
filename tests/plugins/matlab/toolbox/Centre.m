classdef Centre < ft_mv_preprocessor
  % Keeps its mean in a map, which is an object inside an object.
  properties
    learned
  end
  methods
    function obj = Centre(varargin)
      obj = obj@ft_mv_preprocessor(varargin{:});
    end
    function obj = train(obj, X, ~)
      obj.learned = containers.Map({'mean'}, {mean(X, 1)}, 'UniformValues', false);
    end
    function Y = test(obj, X)
      Y = X - obj.learned('mean');
    end
    function X = invert(obj, Y)
      X = Y + obj.learned('mean');
    end
  end
end
