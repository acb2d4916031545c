function values = inner_times(X, weights)
values = (X * weights)';
end
