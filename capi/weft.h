/* Weft's C API. docs/api.md is its guide.
 *
 * A function that can fail returns a weft_status, and leaves the reason in weft_last_error(). It
 * then sets the handle it would have made to NULL. Text is UTF-8, and is copied where it is kept.
 * Many threads may share any handle that they pass as const. Freeing NULL does nothing.
 *
 * Structs only ever grow at the end, and start with their size. In those you fill, zero everything
 * and set `struct_size` to their sizeof. */
#ifndef WEFT_H
#define WEFT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef enum weft_status {
  WEFT_OK = 0,
  WEFT_INVALID_ARGUMENT = 1, /* An option or a call that cannot be right. */
  WEFT_BAD_INPUT = 2,        /* A file or value whose content cannot be used. */
  WEFT_IO_ERROR = 3,         /* The system refused a read or a write. */
  WEFT_UNAVAILABLE = 4,      /* A backend, device or feature that is not there. */
  WEFT_OUT_OF_MEMORY = 5,
  WEFT_DEVICE_ERROR = 6, /* A driver or vendor library failed. */
  WEFT_DIVERGED = 7,
  WEFT_CANCELLED = 8,
  WEFT_INTERNAL_ERROR = 100
} weft_status;

/* "1.2.3". */
const char* weft_version(void);
/* The message of this thread's last failure, valid until its next one. Never NULL. */
const char* weft_last_error(void);

/* Devices. */

typedef struct weft_device weft_device;

typedef struct weft_device_info {
  size_t struct_size;
  const char* id; /* "cuda:0", as weft_device_open takes it. */
  const char* name;
  const char* driver;
  uint64_t memory_bytes;
  int is_gpu;
} weft_device_info;

/* Calls `visit` for each device. `info` is valid during the call. */
weft_status weft_list_devices(void (*visit)(const weft_device_info* info, void* user), void* user);
/* `choice` is "cpu", "cuda", "hip", "opencl" or "auto", with an optional ":INDEX", or NULL for
 * WEFT_BACKEND. With 0 `threads` it uses every core. */
weft_status weft_device_open(const char* choice, uint32_t threads, weft_device** device);
/* Valid until the device is freed. */
const weft_device_info* weft_device_get_info(const weft_device* device);
/* Models keep their device open for as long as they need it. */
void weft_device_free(weft_device* device);

/* Raw rows: either files, or columns in memory. NaN, NULL and "" are missing values. */

typedef struct weft_data weft_data;

weft_status weft_data_create(weft_data** data);
/* Several files are one set. */
weft_status weft_data_add_file(weft_data* data, const char* path);
/* Sets a flag of the "Files" group, such as "separator", where detection is not enough. */
weft_status weft_data_set(weft_data* data, const char* name, const char* value);
weft_status weft_data_add_doubles(weft_data* data, const char* column, const double* values,
                                  size_t rows);
weft_status weft_data_add_floats(weft_data* data, const char* column, const float* values,
                                 size_t rows);
weft_status weft_data_add_integers(weft_data* data, const char* column, const int64_t* values,
                                   size_t rows);
weft_status weft_data_add_strings(weft_data* data, const char* column, const char* const* values,
                                  size_t rows);
void weft_data_free(weft_data* data);

/* Training. */

typedef struct weft_options weft_options;
typedef struct weft_model weft_model;

weft_status weft_options_create(weft_options** options);
/* Any flag of `weft train` without its dashes: ("hidden", "256,128"). */
weft_status weft_options_set(weft_options* options, const char* name, const char* value);
/* A JSON object, as `weft train --config` takes it. On failure nothing is set. */
weft_status weft_options_set_json(weft_options* options, const char* json);
void weft_options_free(weft_options* options);

/* What does not apply to the task is NaN. */
typedef struct weft_metrics {
  size_t struct_size;
  uint64_t rows;
  double auc;
  double log_loss;
  double accuracy;
  double rmse;
  double mae;
  double pr_auc;
  double loss; /* The mean training loss, in the units of weft_progress's. */
} weft_metrics;

typedef struct weft_progress {
  size_t struct_size;
  uint64_t member; /* Of the ensemble, from 1. */
  uint64_t members;
  uint64_t epoch; /* From 1. */
  uint64_t epochs;
  uint64_t step_in_epoch;
  uint64_t steps_in_epoch;
  double train_loss;
  double samples_per_second;
  const weft_metrics* validation; /* NULL, unless an epoch with validation rows has just ended. */
} weft_progress;

/* All are optional, and are called on the thread that trains. */
typedef struct weft_callbacks {
  size_t struct_size;
  void* user;
  /* About ten times a second, and after each epoch. Return 0 to go on; anything else makes
   * weft_train return WEFT_CANCELLED. */
  int (*progress)(const weft_progress* progress, void* user);
  /* A line that the user should see: the device, what was inferred, what was skipped. */
  void (*note)(const char* line, void* user);
} weft_callbacks;

/* `validation`, `callbacks` and `device` may be NULL: the options then choose the validation rows
 * and the device. */
weft_status weft_train(const weft_data* data, const weft_data* validation,
                       const weft_options* options, const weft_callbacks* callbacks,
                       const weft_device* device, weft_model** model);

/* Models. */

typedef struct weft_target_info {
  size_t struct_size;
  const char* name;
  const char* task;   /* "binary", "multiclass", "multilabel" or "regression". */
  size_t first_value; /* Its part of each row of weft_predictions. */
  size_t value_count;
  size_t class_count;
  const char* const* classes;
} weft_target_info;

typedef struct weft_model_info {
  size_t struct_size;
  const char* target; /* This and the classes are of the first target. */
  size_t class_count; /* 0 for regression. */
  const char* const* classes;
  size_t column_count; /* The columns that new rows must have. */
  const char* const* columns;
  const char* json; /* What `weft info --json` prints. */
  size_t target_count;
  const weft_target_info* const* targets;
  size_t value_count; /* The values in a row of weft_predictions, named as `weft predict` does. */
  const char* const* value_names;
} weft_model_info;

/* With a NULL `device` it opens the one that WEFT_BACKEND names. */
weft_status weft_model_load(const char* path, const weft_device* device, weft_model** model);
weft_status weft_model_save(const weft_model* model, const char* path);
/* Makes a smaller model for serving, on the same device. `type` is "int8" or "fp16". */
weft_status weft_model_quantize(const weft_model* model, const char* type, weft_model** smaller);
weft_status weft_model_export_onnx(const weft_model* model, const char* path);
/* Valid until the model is freed. */
const weft_model_info* weft_model_get_info(const weft_model* model);
void weft_model_free(weft_model* model);

typedef struct weft_predictions {
  size_t struct_size;
  size_t rows;
  size_t width;         /* For each target: its probabilities, its quantiles or its value. */
  const double* values; /* Row-major. */
} weft_predictions;

weft_status weft_predict(const weft_model* model, const weft_data* data,
                         weft_predictions** predictions);
void weft_predictions_free(weft_predictions* predictions);

typedef struct weft_labels {
  size_t struct_size;
  size_t rows;
  const char* const* labels;
} weft_labels;

/* The label of each row, for one target by its index. `thresholds` is NULL, or what
 * `weft predict --threshold` takes, such as "0.2". */
weft_status weft_decide(const weft_model* model, const weft_predictions* predictions, size_t target,
                        const char* thresholds, weft_labels** labels);
void weft_labels_free(weft_labels* labels);

/* `data` needs the target column. Fills as much of `metrics` as its struct_size allows. */
weft_status weft_evaluate(const weft_model* model, const weft_data* data, weft_metrics* metrics);

typedef struct weft_evaluation {
  size_t struct_size;
  uint64_t rows;
  size_t count; /* Of the metrics, for any loss and any number of targets. */
  const char* const* names;
  const double* values;
  const double* baseline; /* A constant's score in each. */
  const char* json;       /* What `weft eval --json` prints, with the groups. */
} weft_evaluation;

/* `by` is a column to score each value of, and `report` a path for a page. Both may be NULL. */
weft_status weft_evaluate_fully(const weft_model* model, const weft_data* data, const char* by,
                                const char* report, weft_evaluation** evaluation);
void weft_evaluation_free(weft_evaluation* evaluation);

typedef struct weft_importances {
  size_t struct_size;
  size_t count;
  const char* const* columns; /* The most important first. */
  const double* importance;
  const double* spread;
} weft_importances;

/* As `weft importance`. With 0 `rows` or `repeats` it takes their defaults. */
weft_status weft_importance(const weft_model* model, const weft_data* data, uint64_t rows,
                            uint64_t repeats, uint64_t seed, weft_importances** importances);
void weft_importances_free(weft_importances* importances);

typedef struct weft_explanation {
  size_t struct_size;
  size_t rows;
  size_t width;         /* As that of weft_predictions. */
  size_t column_count;  /* Those of weft_model_info. */
  const double* base;   /* `width` values. */
  const double* shares; /* rows x width x column_count. */
} weft_explanation;

/* As `weft predict --explain`. `background` may be NULL, and `evaluations` 0 for the default. */
weft_status weft_explain(const weft_model* model, const weft_data* data,
                         const weft_data* background, uint64_t evaluations,
                         weft_explanation** explanation);
void weft_explanation_free(weft_explanation* explanation);

typedef struct weft_embeddings {
  size_t struct_size;
  size_t rows;
  size_t width;
  const char* const* ids;
  const float* values; /* Row-major. */
} weft_embeddings;

weft_status weft_model_embeddings(const weft_model* model, const char* column,
                                  weft_embeddings** embeddings);
void weft_embeddings_free(weft_embeddings* embeddings);

/* Ranking. docs/recommending.md describes it. */

typedef struct weft_recommender weft_recommender;

/* The options must set "user" and "item". `users` and `items` hold side columns, and may be NULL,
 * as may `callbacks` and `device`. */
weft_status weft_recommender_train(const weft_data* log, const weft_data* users,
                                   const weft_data* items, const weft_options* options,
                                   const weft_callbacks* callbacks, const weft_device* device,
                                   weft_recommender** recommender);
/* These are as a weft_model's. */
weft_status weft_recommender_load(const char* path, const weft_device* device,
                                  weft_recommender** recommender);
weft_status weft_recommender_save(const weft_recommender* recommender, const char* path);
weft_status weft_recommender_quantize(const weft_recommender* recommender, const char* type,
                                      weft_recommender** smaller);
weft_status weft_recommender_export_onnx(const weft_recommender* recommender, const char* path,
                                         size_t top);
weft_status weft_recommender_embeddings(const weft_recommender* recommender, const char* column,
                                        weft_embeddings** embeddings);
/* What `weft info --json` prints. Valid until the recommender is freed. */
const char* weft_recommender_json(const weft_recommender* recommender);
void weft_recommender_free(weft_recommender* recommender);

/* NULL stands for one that is all zeros. */
typedef struct weft_recommend_options {
  size_t struct_size;
  size_t top;              /* 0 for 10. */
  const char* const* only; /* The items to choose among, or NULL for all. */
  size_t only_count;
  int keep_seen;
} weft_recommend_options;

typedef struct weft_recommendations {
  size_t struct_size;
  size_t users;
  const size_t* starts; /* User u has the items from starts[u] up to starts[u + 1], best first. */
  const char* const* items;
  const float* scores;
  uint64_t unknown_users; /* They got the popular items. */
} weft_recommendations;

weft_status weft_recommend(const weft_recommender* recommender, const char* const* users,
                           size_t count, const weft_recommend_options* options,
                           weft_recommendations** recommendations);
/* For one person, with their items oldest first. `user` is NULL for someone new. */
weft_status weft_recommend_for_history(const weft_recommender* recommender, const char* user,
                                       const char* const* history, size_t count,
                                       const weft_recommend_options* options,
                                       weft_recommendations** recommendations);
void weft_recommendations_free(weft_recommendations* recommendations);

typedef struct weft_ranking_metrics {
  size_t struct_size;
  uint64_t users;
  double recall;
  double ndcg;
  double coverage;
  double popularity_recall;
  double popularity_ndcg;
  double popularity_coverage;
} weft_ranking_metrics;

/* Fills as much of `metrics` as its struct_size allows. */
weft_status weft_recommender_evaluate(const weft_recommender* recommender, const weft_data* test,
                                      const weft_recommend_options* options,
                                      weft_ranking_metrics* metrics);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
