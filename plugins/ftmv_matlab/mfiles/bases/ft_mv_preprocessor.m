classdef ft_mv_preprocessor < ft_mv_method
  % FT_MV_PREPROCESSOR  The base of a method that transforms features, for use without FieldTrip.

  methods
    function obj = ft_mv_preprocessor(varargin)
      obj = obj@ft_mv_method(varargin{:});
    end
  end
end
