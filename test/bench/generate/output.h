/*
 * output.h
 *	  Writes rows to standard output, as CSV or in COPY's binary format.  Exits if it cannot.
 */
#ifndef GENERATE_OUTPUT_H
#define GENERATE_OUTPUT_H

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define SECONDS_PER_DAY 86400
#define MAX_ROW_BYTES 4096

extern void begin_output(bool as_binary);
extern void end_output(void);

extern void begin_row(int nfields);
extern void end_row(void);

/* Each of these writes one field.  Text must have nothing that CSV would have to quote. */
extern void put_null(void);
extern void put_boolean(bool value);
extern void put_smallint(uint64_t value);
extern void put_int(uint64_t value);
extern void put_bigint(uint64_t value);
extern void put_double(double value);
extern void put_money(uint64_t cents); /* as a numeric with two decimals */
extern void put_timestamp(time_t seconds);
extern void put_text(const char *text); /* NULL stands for SQL's */
extern void put_formatted(const char *format, ...) __attribute__((format(printf, 1, 2)));
extern void put_text_array(const char *const *texts, int count);

#endif
