function answer = ftmv_is_real(value)
% FTMV_IS_REAL  True for an array of real numbers or of logicals.
answer = islogical(value) || (isnumeric(value) && isreal(value));
end
