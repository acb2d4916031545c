classdef ft_mv_meta < ft_mv_method
  % FT_MV_META  The base of a method built from other methods, for use without FieldTrip.

  properties
    mva = []
  end

  methods
    function obj = ft_mv_meta(varargin)
      obj = obj@ft_mv_method(varargin{:});
    end
  end
end
