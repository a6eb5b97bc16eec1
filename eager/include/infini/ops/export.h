#ifndef INFINI_OPS_EXPORT_H_
#define INFINI_OPS_EXPORT_H_

#ifndef INFINI_OPS_API
#if defined(_WIN32) && defined(INFINI_OPS_BUILD_SHARED)
#define INFINI_OPS_API __declspec(dllexport)
#elif defined(_WIN32) && defined(INFINI_OPS_USE_SHARED)
#define INFINI_OPS_API __declspec(dllimport)
#elif defined(_WIN32)
#define INFINI_OPS_API
#else
#define INFINI_OPS_API __attribute__((visibility("default")))
#endif
#endif

#endif  // INFINI_OPS_EXPORT_H_
