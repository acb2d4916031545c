function Y = test(obj, X)
Y = repmat(obj.level, size(X, 1), 1);
end
