/*
 * output.c
 *	  The two formats of each type of field.
 */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "output.h"

#define POSTGRES_EPOCH_S 946684800
#define TEXT_OID 25
#define NUMERIC_BASE UINT64_C(10000)

static bool binary;
static char buffer[1 << 16];
static size_t used;

static void
flush(void)
{
	if (fwrite(buffer, 1, used, stdout) != used || fflush(stdout) != 0)
	{
		perror("generate");
		exit(1);
	}
	used = 0;
}

static void
put_bytes(const char *bytes, size_t nbytes)
{
	memcpy(buffer + used, bytes, nbytes);
	used += nbytes;
}

static void
put_big_endian(uint64_t value, int nbytes)
{
	while (nbytes-- > 0)
		buffer[used++] = (char) (value >> (8 * nbytes));
}

static void
put_decimal(uint64_t value)
{
	if (value >= 10)
		put_decimal(value / 10);
	buffer[used++] = (char) ('0' + value % 10);
}

void
begin_output(bool as_binary)
{
	binary = as_binary;
	if (binary)
		put_bytes("PGCOPY\n\377\r\n\0\0\0\0\0\0\0\0\0", 19);
}

void
end_output(void)
{
	if (binary)
		put_big_endian(UINT16_MAX, 2);
	flush();
}

void
begin_row(int nfields)
{
	if (binary)
		put_big_endian((uint64_t) nfields, 2);
}

void
end_row(void)
{
	if (!binary)
		buffer[used - 1] = '\n';
	if (used > sizeof(buffer) - MAX_ROW_BYTES)
		flush();
}

static void
put_integer(uint64_t value, int nbytes)
{
	if (binary)
	{
		put_big_endian((uint64_t) nbytes, 4);
		put_big_endian(value, nbytes);
	}
	else
	{
		put_decimal(value);
		put_bytes(",", 1);
	}
}

void
put_null(void)
{
	put_text(NULL);
}

void
put_boolean(bool value)
{
	put_integer(value, 1);
}

void
put_smallint(uint64_t value)
{
	put_integer(value, 2);
}

void
put_int(uint64_t value)
{
	put_integer(value, 4);
}

void
put_bigint(uint64_t value)
{
	put_integer(value, 8);
}

void
put_double(double value)
{
	uint64_t bits;

	memcpy(&bits, &value, sizeof(bits));
	if (binary)
		put_bigint(bits);
	else
		put_formatted("%.17g", value);
}

/* A numeric has digits in base 10,000.  Three stand before the point here, and one after it. */
void
put_money(uint64_t cents)
{
	uint64_t units = cents / 100;

	if (!binary)
	{
		put_formatted("%llu.%02d", (unsigned long long) units, (int) (cents % 100));
		return;
	}
	put_big_endian(16, 4);
	put_big_endian(UINT64_C(4) << 16 | 2, 4); /* digits, weight */
	put_big_endian(2, 4);                     /* sign, decimals */
	for (uint64_t place = NUMERIC_BASE * NUMERIC_BASE; place > 0; place /= NUMERIC_BASE)
		put_big_endian(units / place % NUMERIC_BASE, 2);
	put_big_endian(cents % 100 * 100, 2);
}

void
put_timestamp(time_t seconds)
{
	struct tm fields;

	if (binary)
		put_bigint((uint64_t) (seconds - POSTGRES_EPOCH_S) * 1000000);
	else
		used += strftime(buffer + used, 32, "%F %T,", gmtime_r(&seconds, &fields));
}

void
put_text(const char *text)
{
	if (binary)
		put_big_endian(text ? strlen(text) : UINT32_MAX, 4);
	if (text)
		put_bytes(text, strlen(text));
	if (!binary)
		put_bytes(",", 1);
}

void
put_formatted(const char *format, ...)
{
	char text[256];
	va_list arguments;

	va_start(arguments, format);
	(void) vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	put_text(text);
}

/* In CSV the array is spelt as DuckDB reads it. */
void
put_text_array(const char *const *texts, int count)
{
	size_t nbytes = 20;

	for (int i = 0; i < count; i++)
		nbytes += 4 + strlen(texts[i]);
	if (binary)
	{
		put_big_endian(nbytes, 4);
		put_big_endian(UINT64_C(1) << 32, 8); /* one dimension, no NULL */
		put_big_endian(TEXT_OID, 4);
		put_big_endian((uint64_t) count << 32 | 1, 8); /* length, lower bound */
	}
	else
		put_bytes("\"[", 2);
	for (int i = 0; i < count; i++)
		put_text(texts[i]);
	if (!binary)
	{
		used -= count > 0;
		put_bytes("]\",", 3);
	}
}
