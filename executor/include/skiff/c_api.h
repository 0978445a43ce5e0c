/* skiff for C99, and for any language that can call it.
 *
 * A function that can fail returns a status, never throws, and leaves its handles usable. It sets
 * each handle that it would have made to NULL. Every handle that it does make is the caller's to
 * destroy, in any order, and destroying NULL does nothing. Text is copied, and paths are bytes.
 * No function is a cancellation point. */

#ifndef SKIFF_C_API_H_
#define SKIFF_C_API_H_

/* NOLINTBEGIN(modernize-*, readability-identifier-naming, performance-enum-size): this is C */

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Later releases may add to these. */
typedef int32_t skiff_status;
enum {
  SKIFF_OK = 0,
  SKIFF_ERROR_TYPE = 1,        /* a tensor, an attribute or a handle of the wrong type */
  SKIFF_ERROR_VALUE = 2,       /* a wrong value, shape or LoD; a NULL that may not be */
  SKIFF_ERROR_NOT_FOUND = 3,   /* a missing or unknown input, output or weight */
  SKIFF_ERROR_UNSUPPORTED = 4, /* an operator or a device that this build lacks */
  SKIFF_ERROR_FORMAT = 5,      /* bytes that are not what they should be */
  SKIFF_ERROR_IO = 6,
  SKIFF_ERROR_MEMORY = 7, /* none is left, or the run would pass its limit */
  SKIFF_ERROR_DEVICE = 8,
  SKIFF_ERROR_CANCELLED = 9,
  SKIFF_ERROR_TIMEOUT = 10,
  SKIFF_ERROR_INTERNAL = 11 /* a fault in skiff */
};

/* Why the calling thread's last call failed. It is valid until that thread's next failure. */
const char* skiff_last_error(void);
/* Such as "0.1.0". */
const char* skiff_version(void);

/* Numbered as in Paddle's files. A bool is one byte, 0 or 1. */
typedef int32_t skiff_dtype;
enum {
  SKIFF_BOOL = 0,
  SKIFF_INT16 = 1,
  SKIFF_INT32 = 2,
  SKIFF_INT64 = 3,
  SKIFF_FLOAT16 = 4,
  SKIFF_FLOAT32 = 5,
  SKIFF_FLOAT64 = 6,
  SKIFF_UINT8 = 20,
  SKIFF_INT8 = 21,
  SKIFF_BFLOAT16 = 22
};

/* Describes a tensor, an input or an output. Its pointers live as long as the handle it is from. */
typedef struct skiff_info {
  const char* name; /* empty for a tensor */
  skiff_dtype dtype;
  size_t rank;
  const int64_t* dims; /* -1 where a model leaves it open */
  size_t lod_levels;
} skiff_info;

/* Tensors: dense and row-major. Any number of threads may read one that none changes. */

typedef struct skiff_tensor skiff_tensor;
struct DLManagedTensor;
struct DLManagedTensorVersioned;

/* Full of zeros. */
skiff_status skiff_tensor_create(skiff_dtype dtype, const int64_t* dims, size_t rank,
                                 skiff_tensor** tensor);
/* Uses `data`, which must be aligned for the type, and stay for as long as anything shares it:
 * this tensor, a request that was given it, an output computed in it, or a DLPack export. */
skiff_status skiff_tensor_borrow(skiff_dtype dtype, const int64_t* dims, size_t rank, void* data,
                                 skiff_tensor** tensor);
/* Takes `managed` over, unless it fails. */
skiff_status skiff_tensor_from_dlpack(struct DLManagedTensor* managed, skiff_tensor** tensor);
/* Shares the elements until the result's deleter is called. */
skiff_status skiff_tensor_to_dlpack(const skiff_tensor* tensor, struct DLManagedTensor** managed);
/* The same two with the structure of DLPack 1. A read-only tensor is copied, and a result is marked
 * as writable. */
skiff_status skiff_tensor_from_dlpack_versioned(struct DLManagedTensorVersioned* managed,
                                                skiff_tensor** tensor);
skiff_status skiff_tensor_to_dlpack_versioned(const skiff_tensor* tensor,
                                              struct DLManagedTensorVersioned** managed);
void skiff_tensor_destroy(skiff_tensor* tensor);

skiff_status skiff_tensor_info(const skiff_tensor* tensor, skiff_info* info);
/* The elements and their number, which may be NULL. Fails unless they are of `dtype`. */
skiff_status skiff_tensor_data(const skiff_tensor* tensor, skiff_dtype dtype, void** data,
                               size_t* count);

/* Groups the rows into sequences. Level i has `counts[i]` lengths, and the outermost is first. */
skiff_status skiff_tensor_set_lod(skiff_tensor* tensor, const int64_t* const* lengths,
                                  const size_t* counts, size_t levels);
/* The lengths are valid until the LoD is set again. */
skiff_status skiff_tensor_lod(const skiff_tensor* tensor, size_t level, const int64_t** lengths,
                              size_t* count);

/* Options, for making a model or a trainer. NULL in their place gives the defaults. */

typedef struct skiff_options skiff_options;

skiff_status skiff_options_create(skiff_options** options);
void skiff_options_destroy(skiff_options* options);
/* Per run. The default, 0, is as many as the process may use. */
skiff_status skiff_options_set_threads(skiff_options* options, int threads);
/* The default, -1, is the CPU. */
skiff_status skiff_options_set_cuda_device(skiff_options* options, int device);
/* SKIFF_FLOAT32, the default; SKIFF_INT16 on the CPU; or SKIFF_FLOAT16 on a GPU. Inputs and outputs
 * keep their types. */
skiff_status skiff_options_set_precision(skiff_options* options, skiff_dtype precision);
/* Starts the sequence that random operators draw from. */
skiff_status skiff_options_set_seed(skiff_options* options, uint64_t seed);
/* The most host memory that one run may hold. The default, 0, is 512 MiB and 1,024 times the size
 * of its weights and inputs. */
skiff_status skiff_options_set_memory_limit(skiff_options* options, int64_t bytes);
/* The maximum number of loop iterations in one run. The default is a million. */
skiff_status skiff_options_set_loop_limit(skiff_options* options, int64_t iterations);
/* Makes a model compute the variables so named, in place of its program's outputs. */
skiff_status skiff_options_add_fetch(skiff_options* options, const char* name);
/* Loads a shared library of your own operators, which runs its code. The library is never unloaded.
 * skiff/op_library.h says how to write one. */
skiff_status skiff_options_add_ops(skiff_options* options, const char* library);

/* Requests: what a run takes. One may be used again, and by several runs at once. */

typedef struct skiff_request skiff_request;

skiff_status skiff_request_create(skiff_request** request);
void skiff_request_destroy(skiff_request* request);
/* Shares the tensor's elements, and takes its LoD as it is now. */
skiff_status skiff_request_set_input(skiff_request* request, const char* name,
                                     const skiff_tensor* tensor);
/* Has that output computed in `memory`, which needs its type and at least as many elements. */
skiff_status skiff_request_set_output(skiff_request* request, const char* name,
                                      const skiff_tensor* memory);
/* From the start of each run. The default, 0, is none. */
skiff_status skiff_request_set_timeout(skiff_request* request, double seconds);
/* Stops its runs before their next operator, and all later ones. Any thread may call this. */
skiff_status skiff_request_cancel(skiff_request* request);

/* Models. Any number of threads may use one at once. */

typedef struct skiff_model skiff_model;

/* `path` is the model's folder, its program file, or that file's name without the extension. */
skiff_status skiff_model_load(const char* path, const skiff_options* options, skiff_model** model);
/* From the contents of a program file and a combined weights file, neither of which it keeps. */
skiff_status skiff_model_load_from_memory(const void* program, size_t program_size,
                                          const void* weights, size_t weights_size,
                                          const skiff_options* options, skiff_model** model);
/* No run may be in progress. */
void skiff_model_destroy(skiff_model* model);

skiff_status skiff_model_input_count(const skiff_model* model, size_t* count);
skiff_status skiff_model_output_count(const skiff_model* model, size_t* count);
skiff_status skiff_model_input(const skiff_model* model, size_t index, skiff_info* info);
skiff_status skiff_model_output(const skiff_model* model, size_t index, skiff_info* info);

/* Makes a tensor for each output. `count` must be their number. */
skiff_status skiff_model_run(const skiff_model* model, const skiff_request* request,
                             skiff_tensor** outputs, size_t count);
/* Frees the working memory that earlier runs left for later ones. */
skiff_status skiff_model_release_memory(const skiff_model* model);

/* Trainers, for a program that holds its optimiser. One is for one thread at a time. */

typedef struct skiff_trainer skiff_trainer;

/* `main` and `startup` are program files. `weights`, a file or a folder, may be NULL; what it holds
 * replaces what the startup program gives. `loss` names a variable. */
skiff_status skiff_trainer_load(const char* main, const char* startup, const char* weights,
                                const char* loss, const skiff_options* options,
                                skiff_trainer** trainer);
void skiff_trainer_destroy(skiff_trainer* trainer);

/* A step happens wholly or not at all. The request may only have inputs, and `loss` may be NULL. */
skiff_status skiff_trainer_step(skiff_trainer* trainer, const skiff_request* request, double* loss);
skiff_status skiff_trainer_save_checkpoint(const skiff_trainer* trainer, const char* file);
skiff_status skiff_trainer_restore(skiff_trainer* trainer, const char* file);
/* Saves a model that computes these variables, as PREFIX.pdmodel and PREFIX.pdiparams. */
skiff_status skiff_trainer_export(const skiff_trainer* trainer, const char* const* outputs,
                                  size_t count, const char* prefix);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

/* NOLINTEND(modernize-*, readability-identifier-naming, performance-enum-size) */

#endif /* SKIFF_C_API_H_ */
