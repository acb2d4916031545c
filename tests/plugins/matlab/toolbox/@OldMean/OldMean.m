function obj = OldMean()
obj = class(struct('level', 0), 'OldMean');
end
