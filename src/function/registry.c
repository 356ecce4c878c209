/* registry.c: the families of scalar functions, in the order in which they are searched and documented. */
#include "function/function.h"

extern const Function comparison_functions[];
extern const Function quantified_functions[];
extern const Function logic_functions[];
extern const Function conditional_functions[];
extern const Function arithmetic_functions[];
extern const Function rounding_functions[];
extern const Function math_functions[];
extern const Function string_functions[];
extern const Function substring_functions[];
extern const Function printf_functions[];
extern const Function url_functions[];
extern const Function like_functions[];
extern const Function regex_functions[];
extern const Function encoding_functions[];
extern const Function collection_functions[];
extern const Function array_functions[];
extern const Function json_read_functions[];
extern const Function json_write_functions[];
extern const Function time_functions[];
extern const Function time_arithmetic_functions[];
extern const Function time_conversion_functions[];
extern const Function postgres_time_functions[];

const FunctionFamily function_families[] = {
    {"Comparison", comparison_functions},
    {"Comparison with an array", quantified_functions},
    {"Logic", logic_functions},
    {"Conditionals", conditional_functions},
    {"Arithmetic", arithmetic_functions},
    {"Rounding", rounding_functions},
    {"Mathematics", math_functions},
    {"Strings", string_functions},
    {"Parts of strings", substring_functions},
    {"Formatting", printf_functions},
    {"URLs", url_functions},
    {"Patterns", like_functions},
    {"Regular expressions", regex_functions},
    {"Digests and encodings", encoding_functions},
    {"Rows, arrays and maps", collection_functions},
    {"Working with arrays", array_functions},
    {"Reading JSON", json_read_functions},
    {"Writing JSON", json_write_functions},
    {"Dates and times", time_functions},
    {"Time arithmetic", time_arithmetic_functions},
    {"Time conversion", time_conversion_functions},
    {"Times as in PostgreSQL", postgres_time_functions},
    {0},
};
