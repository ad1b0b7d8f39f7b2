import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.charset.CharacterCodingException;
import java.util.Arrays;
import java.util.Random;
import org.apache.avro.AvroTypeException;
import org.apache.avro.Schema;
import org.apache.avro.SchemaCompatibility;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.io.DecoderFactory;
import org.apache.avro.io.Encoder;
import org.apache.avro.io.EncoderFactory;

/** For each pair of schemas on standard input, gives Avro's verdict and some random data with its readings. */
final class Peer {
  private static final ObjectMapper JSON = new ObjectMapper();
  private static final int RECORDS = 12;

  public static void main(String[] arguments) throws IOException {
    RandomData random = new RandomData(new Random(Long.parseLong(arguments[0])));
    ArrayNode answers = JSON.createArrayNode();
    for (JsonNode pair : JSON.readTree(System.in)) {
      Schema writer = new Schema.Parser().parse(pair.get(0).asText());
      Schema reader = new Schema.Parser().parse(pair.get(1).asText());
      var verdict = SchemaCompatibility.checkReaderWriterCompatibility(reader, writer).getResult();
      ObjectNode answer = answers.addObject();
      answer.putPOJO("incompatibilities", verdict.getIncompatibilities().stream().map(each -> each.getType()).toList());
      ArrayNode records = answer.putArray("records");
      for (int n = 0; n < RECORDS; n++) {
        describe(random.next(writer, 0), writer, reader, records.addObject());
      }
    }
    JSON.writeValue(System.out, answers);
  }

  private static void describe(Object value, Schema writer, Schema reader, ObjectNode record) throws IOException {
    byte[] datum = encode(value, writer, false);
    record.put("datum", datum).put("in_blocks", encode(value, writer, true));
    record.putPOJO("value", JsonForm.of(decode(datum, writer, writer), writer));
    try {
      record.putPOJO("resolved", JsonForm.of(decode(datum, writer, reader), reader));
    } catch (AvroTypeException | CharacterCodingException error) {
      record.put("error", error.toString());
    }
  }

  /** With {@code inBlocks}, arrays and maps are split into blocks that state their size in bytes. */
  private static byte[] encode(Object value, Schema schema, boolean inBlocks) throws IOException {
    ByteArrayOutputStream out = new ByteArrayOutputStream();
    EncoderFactory factory = new EncoderFactory().configureBlockSize(64);
    Encoder encoder = inBlocks ? factory.blockingBinaryEncoder(out, null) : factory.binaryEncoder(out, null);
    new GenericDatumWriter<>(schema).write(value, encoder);
    encoder.flush();
    return out.toByteArray();
  }

  private static Object decode(byte[] datum, Schema writer, Schema reader) throws IOException {
    GenericData model = new GenericData().setFastReaderEnabled(false);
    // Java checks the bytes that are left against the reader's items, which may be larger than the writer's.
    byte[] padded = Arrays.copyOf(datum, datum.length + 4096);
    return new GenericDatumReader<>(writer, reader, model).read(null, DecoderFactory.get().binaryDecoder(padded, null));
  }
}
