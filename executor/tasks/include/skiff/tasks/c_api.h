/* Picture tasks for C99, in libskiff_toolkit. The rules of skiff/c_api.h hold here too. */

#ifndef SKIFF_TASKS_C_API_H_
#define SKIFF_TASKS_C_API_H_

/* NOLINTBEGIN(modernize-*, readability-identifier-naming): this is C */

#include "skiff/c_api.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* A picture is a tensor of SKIFF_UINT8 [height, width, 3] in RGB order. These decode one from a
 * file or from its bytes. A `max_pixels` of 0 is 100 million. */
skiff_status skiff_picture_read(const char* file, int64_t max_pixels, skiff_tensor** picture);
skiff_status skiff_picture_decode(const void* bytes, size_t size, int64_t max_pixels,
                                  skiff_tensor** picture);

/* Tasks: one model with its preprocessing, or the models of OCR. Any number of threads may use one
 * at once. */

typedef struct skiff_task skiff_task;

/* `config` and `labels` are files, in place of those beside the model. Both may be NULL. */
skiff_status skiff_task_load_predictor(const char* model, const char* config, const char* labels,
                                       const skiff_options* options, skiff_task** task);
/* `cls` and `alphabet` may be NULL. */
skiff_status skiff_task_load_ocr(const char* det, const char* rec, const char* cls,
                                 const char* alphabet, const skiff_options* options,
                                 skiff_task** task);
/* No run may be in progress. */
void skiff_task_destroy(skiff_task* task);

/* Results */

typedef struct skiff_result skiff_result;

/* A class, a box or a line of text. */
typedef struct skiff_item {
  int64_t id;       /* of the class; for a line of a page, the row that it stands in */
  const char* text; /* the label or the text, in UTF-8 */
  float score;
  float corners[8]; /* x and y of four corners, clockwise; zeros if it has no box */
} skiff_item;

/* `request` may be NULL. Only its timeout and its cancellation apply. */
skiff_status skiff_task_run(const skiff_task* task, const skiff_tensor* picture,
                            const skiff_request* request, skiff_result** result);
void skiff_result_destroy(skiff_result* result);

/* The items live as long as the result. Those of a mask are its classes, each with its share of the
 * pixels as the score. */
skiff_status skiff_result_items(const skiff_result* result, const skiff_item** items,
                                size_t* count);
/* Makes a tensor of SKIFF_INT32 [height, width]. It fails unless the model is a segmenter. */
skiff_status skiff_result_mask(const skiff_result* result, skiff_tensor** mask);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

/* NOLINTEND(modernize-*, readability-identifier-naming) */

#endif /* SKIFF_TASKS_C_API_H_ */
