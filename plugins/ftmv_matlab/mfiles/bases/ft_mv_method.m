classdef ft_mv_method
  % FT_MV_METHOD  The base of a class in the module's style, for use without FieldTrip.
  %
  % The constructor sets properties from name/value pairs. A subclass defines
  % obj = train(obj, X, Y) and Y = test(obj, X).

  properties
    verbose = false
  end

  methods
    function obj = ft_mv_method(varargin)
      if mod(numel(varargin), 2) || ~iscellstr(varargin(1:2:end))
        error('ftmv:pairs', '%s takes name/value pairs.', class(obj));
      end
      for k = 1:2:numel(varargin)
        if ~isprop(obj, varargin{k})
          error('ftmv:option', '%s has no property ''%s''. Choose from: %s.', ...
            class(obj), varargin{k}, strjoin(sort(properties(obj)).', ', '));
        end
        obj.(varargin{k}) = varargin{k + 1};
      end
    end

    function obj = train(obj, ~, ~)
      % A method with nothing to learn need not define train.
    end

    function Y = test(obj, ~) %#ok<STOUT>
      error('ftmv:abstract', '%s has no method test. Define Y = test(obj, X).', class(obj));
    end

    function [m, desc] = model(~)
      m = {};
      desc = {};
    end

    function text = name(obj)
      text = class(obj);
    end
  end
end
