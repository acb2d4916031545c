classdef NearestMean < ft_mv_predictor
  properties
    power = 2
    means
  end
  methods
    function obj = NearestMean(varargin)
      obj = obj@ft_mv_predictor(varargin{:});
    end
    function obj = train(obj, X, Y)
      obj.means = centroid_train(X, Y);
    end
    function Y = test(obj, X)
      for k = size(obj.means, 1):-1:1
        Y(:, k) = -sum(abs(X - obj.means(k, :)) .^ obj.power, 2);
      end
    end
    function [m, desc] = model(obj)
      m = {obj.means};
      desc = {'class means'};
    end
  end
end
