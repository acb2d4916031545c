classdef Widest < ft_mv_selector
  methods
    function obj = Widest(varargin)
      obj = obj@ft_mv_selector(varargin{:});
    end
    function obj = train(obj, X, ~)
      [~, obj.subset] = max(std(X));
    end
  end
end
