// Reductions along the last axis, and softmax. Items past the last row redo it, since all must reach the barriers.

constant int lane_numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

INLINE floats load_or(const global real *row, int at, int length, float filler) {
  return WIDE(vload)(0, lane_numbers) < length - at ? load(row + at) : (floats)filler;
}

INLINE float fold_one(int fold, float a, float b) { return fold_in(fold, a, b).s0; }

// Gives every member of a team the result over all their lanes.
INLINE float fold_team(int fold, floats x, int team, local float *shares) {
  float lanes[WIDTH], result = x.s0;
  WIDE(vstore)(x, 0, lanes);
  for (int i = 1; i < WIDTH; i++) result = fold_one(fold, result, lanes[i]);
  shares[get_local_id(0)] = result;
  barrier(CLK_LOCAL_MEM_FENCE);
  shares += get_local_id(0) & -team;
  result = shares[0];
  for (int i = 1; i < team; i++) result = fold_one(fold, result, shares[i]);
  return result;
}

KERNEL reduce_rows(OUT out, IN in, row_arguments a, int items) {
  local float shares[GROUP];
  int row = get_global_id(0);
  const int first = split_off(&row, a.team) * WIDTH;
  const global real *x = in + min(row, a.rows - 1) * a.length;
  long_fold mine = long_fold_start(a.fold);
  for (int i = first; i < a.length; i += a.team * WIDTH)
    long_fold_in(a.fold, &mine, load_or(x, i, a.length, fold_start(a.fold)));
  const float result = fold_team(a.fold, mine.total, a.team, shares) / (a.fold == FOLD_MEAN ? (float)a.length : 1.0f);
  if (first == 0 && row < a.rows) store_one(bounded(result, a.low, a.high).s0, out + row);
}

// The factor is positive.
KERNEL softmax(OUT out, IN in, row_arguments a, int items) {
  local float largest_shares[GROUP], sum_shares[GROUP];
  int row = get_global_id(0);
  const int first = split_off(&row, a.team) * WIDTH, step = a.team * WIDTH;
  const global real *x = in + min(row, a.rows - 1) * a.length;
  floats most = -INFINITY;
  long_fold sum = long_fold_start(FOLD_SUM);
  for (int i = first; i < a.length; i += step) most = larger(most, load_or(x, i, a.length, -INFINITY));
  const float largest = fold_team(FOLD_MAX, most, a.team, largest_shares);
  for (int i = first; i < a.length; i += step)
    long_fold_in(FOLD_SUM, &sum, exp((load_or(x, i, a.length, -INFINITY) - largest) * a.beta));
  const float scale = 1 / fold_team(FOLD_SUM, sum.total, a.team, sum_shares);
  for (int i = first; i < a.length && row < a.rows; i += step)
    store_some(exp((load(x + i) - largest) * a.beta) * scale, out + row * a.length + i, a.length - i);
}

// A layer norm or, unless `centres`, an RMS norm. A gain or bias with a step of 0 is one number.
KERNEL norm(OUT out, IN in, IN gain, IN bias, norm_arguments a, int items) {
  local float sum_shares[GROUP], square_shares[GROUP];
  const int length = a.row.length, team = a.row.team, step = team * WIDTH;
  int row = get_global_id(0);
  const int first = split_off(&row, team) * WIDTH;
  const global real *x = in + min(row, a.row.rows - 1) * length;
  long_fold sum = long_fold_start(FOLD_SUM), squares = long_fold_start(FOLD_SUM);
  for (int i = first; a.centres && i < length; i += step) long_fold_in(FOLD_SUM, &sum, load_or(x, i, length, 0));
  const float mean = fold_team(FOLD_SUM, sum.total, team, sum_shares) / (float)length;
  for (int i = first; i < length; i += step) {
    const floats centred = load_or(x, i, length, mean) - mean;
    long_fold_in(FOLD_SUM, &squares, centred * centred);
  }
  const float scale = 1 / sqrt(fold_team(FOLD_SUM, squares.total, team, square_shares) / (float)length + a.epsilon);
  for (int i = first; i < length && row < a.row.rows; i += step) {
    floats y = (load(x + i) - mean) * scale;
    if (a.has_gain) y *= load_strided(gain + i * a.gain_step, a.gain_step, WIDTH);
    store_some(y + load_strided(bias + i * a.bias_step, a.bias_step, WIDTH), out + row * length + i, length - i);
  }
}
