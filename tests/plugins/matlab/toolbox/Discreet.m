classdef Discreet < Secretive
  methods
    function state = saveobj(obj)
      state.level = obj.level;
    end
  end
  methods (Static)
    function obj = loadobj(state)
      obj = train(Discreet(), [], state.level);
    end
  end
end
