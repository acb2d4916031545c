function model = fit(options, Y, X, factor)
% A toolbox with its own order of arguments.
ridge = ridge_train(X, Y, 'lambda', options.lambda);
model = factor * ridge.weights;
end
