classdef ft_mv_selector < ft_mv_method
  % FT_MV_SELECTOR  The base of a method that keeps the features SUBSET, for use without FieldTrip.

  properties
    validator = []
    subset = []
  end

  methods
    function obj = ft_mv_selector(varargin)
      obj = obj@ft_mv_method(varargin{:});
    end

    function Y = test(obj, X)
      Y = X(:, obj.subset);
    end
  end
end
