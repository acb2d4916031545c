function [labels, closeness, margin] = centroid_test(means, X)
closeness = 2 * X * means' - sum(means .^ 2, 2)' - sum(X .^ 2, 2);
[~, labels] = max(closeness, [], 2);
margin = closeness(:, 2) - closeness(:, 1);
end
