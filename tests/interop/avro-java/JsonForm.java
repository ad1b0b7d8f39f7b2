import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.nio.charset.CharacterCodingException;
import java.nio.charset.StandardCharsets;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.avro.Conversions;
import org.apache.avro.LogicalType;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericFixed;
import org.apache.avro.generic.GenericRecord;
import org.apache.avro.util.Utf8;

/** A value as schemaduct should print it. Unions and floats, which have several spellings, are marked with @. */
final class JsonForm {
  static Object of(Object value, Schema schema) throws CharacterCodingException {
    Object logical = schema.getLogicalType() == null ? null : logical(value, schema, schema.getLogicalType());
    if (logical != null || value == null) return logical;
    return switch (schema.getType()) {
      case NULL, BOOLEAN, INT, LONG, BYTES -> value;
      case FLOAT -> Map.of("@floating", ((Float) value).doubleValue(), "bits", 32);
      case DOUBLE -> Map.of("@floating", value, "bits", 64);
      case STRING -> strictly((Utf8) value);
      case FIXED -> ((GenericFixed) value).bytes();
      case ENUM -> value.toString();
      case UNION -> {
        Schema branch = schema.getTypes().get(GenericData.get().resolveUnion(schema, value));
        yield Map.of("@branch", branch.getFullName(), "value", of(value, branch));
      }
      case ARRAY -> {
        List<Object> items = new ArrayList<>();
        for (Object item : (List<?>) value) items.add(of(item, schema.getElementType()));
        yield items;
      }
      case MAP -> {
        Map<String, Object> entries = new HashMap<>();
        for (var entry : ((Map<?, ?>) value).entrySet()) {
          entries.put(entry.getKey().toString(), of(entry.getValue(), schema.getValueType()));
        }
        yield entries;
      }
      case RECORD -> {
        Map<String, Object> fields = new HashMap<>();
        for (var field : schema.getFields()) {
          fields.put(field.name(), of(((GenericRecord) value).get(field.pos()), field.schema()));
        }
        yield fields;
      }
    };
  }

  /** Null if the value is printed as its base type. */
  private static Object logical(Object value, Schema schema, LogicalType type) {
    String name = type.getName();
    if (value instanceof Number number) return temporal(number.longValue(), name);
    return switch (name) {
      case "decimal", "big-decimal" -> {
        var conversion =
            name.equals("decimal") ? new Conversions.DecimalConversion() : new Conversions.BigDecimalConversion();
        yield ((BigDecimal) Conversions.convertToLogicalType(value, schema, type, conversion)).toPlainString();
      }
      case "duration" -> {
        var parts = new Conversions.DurationConversion().fromFixed((GenericFixed) value, schema, type);
        yield Map.of("months", parts.getMonths(), "days", parts.getDays(), "milliseconds", parts.getMillis());
      }
      default ->
          value instanceof GenericFixed uuid ? new Conversions.UUIDConversion().fromFixed(uuid, schema, type) : null;
    };
  }

  private static String temporal(long ticks, String name) {
    if (name.equals("date")) {
      LocalDate date = LocalDate.ofEpochDay(ticks);
      return hasText(date.getYear()) ? date.toString() : null;
    }
    long perSecond = name.endsWith("millis") ? 1_000 : name.endsWith("micros") ? 1_000_000 : 1_000_000_000;
    long seconds = Math.floorDiv(ticks, perSecond);
    Instant instant = Instant.ofEpochSecond(seconds, Math.floorMod(ticks, perSecond) * (1_000_000_000 / perSecond));
    String text = instant.toString();
    if (name.startsWith("time-")) {
      return seconds >= 0 && seconds <= LocalTime.MAX.toSecondOfDay() ? text.substring(11, text.length() - 1) : null;
    }
    if (!hasText(LocalDateTime.ofInstant(instant, ZoneOffset.UTC).getYear())) return null;
    return name.startsWith("local") ? text.replace("Z", "") : text;
  }

  private static boolean hasText(int year) {
    return year >= 1 && year <= 9999;
  }

  /** Avro lets any bytes pass for a string, which JSON cannot hold. */
  private static String strictly(Utf8 text) throws CharacterCodingException {
    ByteBuffer bytes = ByteBuffer.wrap(text.getBytes(), 0, text.getByteLength());
    return StandardCharsets.UTF_8.newDecoder().decode(bytes).toString();
  }
}
