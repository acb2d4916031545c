function model = ridge_train(X, Y, varargin)
% Ridge regression with an intercept that is not penalised.
options = struct('lambda', 1);
for k = 1:2:numel(varargin)
  options.(varargin{k}) = varargin{k + 1};
end
centre = mean(X, 1);
Z = X - centre;
model.weights = (Z' * Z + options.lambda * eye(size(X, 2))) \ (Z' * (Y - mean(Y)));
model.intercept = mean(Y) - centre * model.weights;
model.apply = @(U) U * model.weights + model.intercept;
end
