function means = centroid_train(X, Y)
for k = max(Y):-1:1
  means(k, :) = mean(X(Y == k, :), 1);
end
end
