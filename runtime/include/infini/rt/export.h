#ifndef INFINI_RT_EXPORT_H_
#define INFINI_RT_EXPORT_H_

#define INFINI_RT_API __attribute__((visibility("default")))

#endif  // INFINI_RT_EXPORT_H_
