classdef ft_mv_predictor < ft_mv_method
  % FT_MV_PREDICTOR  The base of a classifier or a regressor, for use without FieldTrip.

  methods
    function obj = ft_mv_predictor(varargin)
      obj = obj@ft_mv_method(varargin{:});
    end

    function Y = predict(obj, X)
      % The class with the largest output, or the output itself if it is one column.
      Y = test(obj, X);
      if size(Y, 2) > 1
        [~, Y] = max(Y, [], 2);
      end
    end
  end
end
