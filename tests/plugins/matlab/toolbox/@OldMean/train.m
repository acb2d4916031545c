function obj = train(obj, ~, Y)
obj.level = mean(Y);
end
