/* Scores three rows with the model of train.c: predict MODEL */
#include <stdio.h>
#include <weft.h>

int main(int argc, char** argv) {
  if (argc != 2) return fputs("usage: predict MODEL\n", stderr), 2;

  const int64_t users[] = {2, 3, 999}; /* The last one is new. */
  const double prices[] = {5, 5, 0.5};
  weft_model* model = NULL;
  weft_data* data = NULL;
  weft_predictions* predictions = NULL;
  const int failed = weft_model_load(argv[1], NULL, &model) || weft_data_create(&data) ||
                     weft_data_add_integers(data, "user_id", users, 3) ||
                     weft_data_add_doubles(data, "price", prices, 3) ||
                     weft_predict(model, data, &predictions);
  if (failed) fprintf(stderr, "predict: %s\n", weft_last_error());

  const weft_model_info* info = weft_model_get_info(model);
  for (size_t row = 0; !failed && row < predictions->rows; ++row) {
    const double* probabilities = predictions->values + row * predictions->width;
    size_t best = 0;
    for (size_t label = 1; label < info->class_count; ++label) {
      if (probabilities[label] > probabilities[best]) best = label;
    }
    printf("user %d: %s (%.3f)\n", (int)users[row], info->classes[best], probabilities[best]);
  }

  weft_predictions_free(predictions);
  weft_data_free(data);
  weft_model_free(model);
  return failed;
}
