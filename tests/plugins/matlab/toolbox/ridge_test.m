function values = ridge_test(model, X)
values = model.apply(X);
end
