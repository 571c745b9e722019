// Usage: llama-logits MODEL.gguf TOKEN...
// Prints llama.cpp's logits after the last token, one to a line. scripts/llama-cpp-check builds it.
#include <llama.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char** argv) {
  enum { kMostTokens = 256 };
  const int count = argc - 2;
  if (count < 1 || count > kMostTokens) return 2;
  llama_token tokens[kMostTokens];
  for (int i = 0; i < count; ++i) tokens[i] = atoi(argv[i + 2]);

  llama_backend_init();
  struct llama_model_params loading = llama_model_default_params();
  loading.n_gpu_layers = 0;
  loading.check_tensors = true;
  struct llama_model* model = llama_model_load_from_file(argv[1], loading);
  if (model == NULL) return 1;
  struct llama_context_params running = llama_context_default_params();
  running.n_ctx = kMostTokens;
  running.n_threads = running.n_threads_batch = 1;
  struct llama_context* context = llama_init_from_model(model, running);
  if (context == NULL || llama_decode(context, llama_batch_get_one(tokens, count)) != 0) return 1;

  const float* logits = llama_get_logits_ith(context, -1);
  for (int i = 0; i < llama_vocab_n_tokens(llama_model_get_vocab(model)); ++i) printf("%.9g\n", logits[i]);
  llama_free(context);
  llama_model_free(model);
  return 0;
}
