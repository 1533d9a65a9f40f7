/* Trains a model on arrays, and saves it: train MODEL */
#include <stdio.h>
#include <weft.h>

enum { kRows = 4000, kUsers = 50 };

static void show_note(const char* line, void* user) { fprintf((FILE*)user, "%s\n", line); }

static int show_progress(const weft_progress* progress, void* user) {
  if (progress->validation != NULL) {
    fprintf((FILE*)user, "epoch %d: AUC %.4f\n", (int)progress->epoch, progress->validation->auc);
  }
  return 0; /* Anything else cancels. */
}

int main(int argc, char** argv) {
  if (argc != 2) return fputs("usage: train MODEL\n", stderr), 2;

  /* Even users buy below a price of 7, and odd ones below 3. */
  static int64_t users[kRows];
  static double prices[kRows];
  static const char* bought[kRows];
  for (int row = 0; row < kRows; ++row) {
    users[row] = row % kUsers;
    prices[row] = (row * 37 % 101) / 10.0;
    bought[row] = prices[row] < (users[row] % 2 == 0 ? 7 : 3) ? "yes" : "no";
  }

  const weft_callbacks callbacks = {.struct_size = sizeof callbacks,
                                    .user = stderr,
                                    .progress = show_progress,
                                    .note = show_note};
  weft_data* data = NULL;
  weft_options* options = NULL;
  weft_model* model = NULL;
  const int failed =
      weft_data_create(&data) || weft_data_add_integers(data, "user_id", users, kRows) ||
      weft_data_add_doubles(data, "price", prices, kRows) ||
      weft_data_add_strings(data, "bought", bought, kRows) || weft_options_create(&options) ||
      weft_options_set(options, "target", "bought") || weft_options_set(options, "hidden", "32") ||
      weft_options_set(options, "epochs", "4") ||
      weft_train(data, NULL, options, &callbacks, NULL, &model) || weft_model_save(model, argv[1]);
  if (failed) fprintf(stderr, "train: %s\n", weft_last_error());

  weft_model_free(model);
  weft_options_free(options);
  weft_data_free(data);
  return failed;
}
