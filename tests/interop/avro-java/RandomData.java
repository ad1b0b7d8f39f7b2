import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.apache.avro.Conversions;
import org.apache.avro.LogicalTypes;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericData;

/** Random values of every magnitude, with the extremes of each type among them. */
record RandomData(Random random) {
  private static final int DEEPEST = 5;
  private static final int[] CHARACTERS = "az09 \"\\/\n\t\0\u001f\u007fé\u2028漢\uffff😀".codePoints().toArray();
  /** Strings that another branch of a union could take for its own. */
  private static final String[] LOOKALIKES = {"NaN", "12", "1.50", "2024-10-04", "AAAA", "S0", "null", "long"};

  Object next(Schema schema, int depth) {
    if (schema.getLogicalType() instanceof LogicalTypes.Decimal type) {
      BigInteger digits = new BigInteger(random.nextInt(140), random).mod(BigInteger.TEN.pow(type.getPrecision()));
      BigDecimal value = new BigDecimal(random.nextBoolean() ? digits : digits.negate(), type.getScale());
      return Conversions.convertToRawType(value, schema, type, new Conversions.DecimalConversion());
    }
    if (schema.getLogicalType() instanceof LogicalTypes.BigDecimal type) {
      BigDecimal value = BigDecimal.valueOf(integer(64), random.nextInt(30));
      return Conversions.convertToRawType(value, schema, type, new Conversions.BigDecimalConversion());
    }
    int items = depth < DEEPEST ? random.nextInt(4) : 0;
    return switch (schema.getType()) {
      case NULL -> null;
      case BOOLEAN -> random.nextBoolean();
      case INT -> (int) integer(32);
      case LONG -> integer(64);
      case FLOAT -> (float) floating(Float.intBitsToFloat(random.nextInt()), Float.MIN_VALUE, Float.MAX_VALUE);
      case DOUBLE -> floating(Double.longBitsToDouble(random.nextLong()), Double.MIN_VALUE, Double.MAX_VALUE);
      case STRING -> text();
      case BYTES -> ByteBuffer.wrap(bytes(random.nextInt(1 << random.nextInt(7))));
      case FIXED -> new GenericData.Fixed(schema, bytes(schema.getFixedSize()));
      case ENUM -> new GenericData.EnumSymbol(schema, oneOf(schema.getEnumSymbols()));
      case UNION -> depth >= DEEPEST && schema.isNullable() ? null : next(oneOf(schema.getTypes()), depth);
      case ARRAY -> {
        List<Object> array = new ArrayList<>();
        while (array.size() < items) array.add(next(schema.getElementType(), depth + 1));
        yield array;
      }
      case MAP -> {
        Map<String, Object> map = new LinkedHashMap<>();
        while (map.size() < items) map.put(text(), next(schema.getValueType(), depth + 1));
        yield map;
      }
      case RECORD -> {
        GenericData.Record record = new GenericData.Record(schema);
        schema.getFields().forEach(field -> record.put(field.pos(), next(field.schema(), depth + 1)));
        yield record;
      }
    };
  }

  private long integer(int bits) {
    long least = Long.MIN_VALUE >> (64 - bits);
    if (random.nextInt(8) == 0) return oneOf(List.of(least, ~least, 0L));
    return random.nextLong() >> random.nextInt(64 - bits, 64);
  }

  private double floating(double any, double least, double most) {
    double value = switch (random.nextInt(4)) {
      case 0 -> oneOf(List.of(0.0, least, most, Double.NaN, Double.POSITIVE_INFINITY));
      case 1 -> random.nextInt(1000) / 10.0;
      default -> any;
    };
    // JSON has one NaN.
    return Double.isNaN(value) ? Double.NaN : random.nextBoolean() ? value : -value;
  }

  private String text() {
    if (random.nextInt(6) == 0) return oneOf(List.of(LOOKALIKES));
    int length = random.nextInt(1 << random.nextInt(7));
    int[] text = random.ints(length, 0, CHARACTERS.length).map(n -> CHARACTERS[n]).toArray();
    return new String(text, 0, text.length);
  }

  private byte[] bytes(int size) {
    byte[] bytes = new byte[size];
    random.nextBytes(bytes);
    return bytes;
  }

  private <T> T oneOf(List<T> choices) {
    return choices.get(random.nextInt(choices.size()));
  }
}
