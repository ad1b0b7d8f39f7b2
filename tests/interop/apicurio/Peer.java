import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import com.google.protobuf.DescriptorProtos.FileDescriptorProto;
import com.google.protobuf.DescriptorProtos.FileDescriptorSet;
import com.google.protobuf.Descriptors.FileDescriptor;
import com.google.protobuf.DynamicMessage;
import com.google.protobuf.Message;
import com.google.protobuf.util.JsonFormat;
import io.apicurio.registry.serde.avro.AvroKafkaDeserializer;
import io.apicurio.registry.serde.avro.AvroKafkaSerializer;
import io.apicurio.registry.serde.jsonschema.JsonSchemaKafkaDeserializer;
import io.apicurio.registry.serde.jsonschema.JsonSchemaKafkaSerializer;
import io.apicurio.registry.serde.protobuf.ProtobufKafkaDeserializer;
import io.apicurio.registry.serde.protobuf.ProtobufKafkaSerializer;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Map;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.io.DecoderFactory;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.header.Headers;
import org.apache.kafka.common.header.internals.RecordHeaders;
import org.apache.kafka.common.serialization.Deserializer;
import org.apache.kafka.common.serialization.Serializer;

/** Answers each line of JSON with one, by Apicurio's serializers. Their 2.x and 3.x have these classes in common. */
public class Peer {
  static final ObjectMapper JSON = new ObjectMapper();

  public static void main(String[] arguments) throws Exception {
    var in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    var out = new PrintStream(System.out, true, StandardCharsets.UTF_8);
    System.setOut(System.err);
    for (String line; (line = in.readLine()) != null; ) {
      JsonNode request = JSON.readTree(line);
      Map<String, Object> config = new HashMap<>();
      request.get("config").fields().forEachRemaining(entry -> config.put(entry.getKey(), entry.getValue().asText()));
      try {
        out.println(request.has("data") ? read(request, config) : write(request, config));
      } catch (Exception failure) {
        failure.printStackTrace();
        out.println(JSON.createObjectNode().put("error", failure.toString()));
      }
    }
    // The registry's client leaves threads running.
    System.exit(0);
  }

  static <T> JsonNode write(Serializer<T> serializer, T value, JsonNode request, Map<String, Object> config) {
    serializer.configure(config, false);
    Headers headers = new RecordHeaders();
    ObjectNode reply = JSON.createObjectNode();
    reply.put("data", serializer.serialize(request.get("topic").asText(), headers, value));
    ArrayNode pairs = reply.putArray("headers");
    for (Header header : headers) {
      pairs.addArray().add(header.key()).add(header.value());
    }
    return reply;
  }

  static JsonNode write(JsonNode request, Map<String, Object> config) throws Exception {
    String value = request.get("value").toString();
    switch (request.get("format").asText()) {
      case "avro":
        Schema schema = new Schema.Parser().parse(request.get("schema").toString());
        Object record = new GenericDatumReader<>(schema).read(null, DecoderFactory.get().jsonDecoder(schema, value));
        return write(new AvroKafkaSerializer<>(), record, request, config);
      case "protobuf":
        var message = DynamicMessage.newBuilder(lastFile(request.get("schema")).findMessageTypeByName("Order"));
        JsonFormat.parser().merge(value, message);
        return write(new ProtobufKafkaSerializer<Message>(), message.build(), request, config);
      default:
        return write(new JsonSchemaKafkaSerializer<JsonNode>(), request.get("value"), request, config);
    }
  }

  static JsonNode read(JsonNode request, Map<String, Object> config) throws Exception {
    Deserializer<?> deserializer =
        switch (request.get("format").asText()) {
          case "avro" -> new AvroKafkaDeserializer<>();
          case "protobuf" -> new ProtobufKafkaDeserializer<>();
          default -> new JsonSchemaKafkaDeserializer<>();
        };
    deserializer.configure(config, false);
    Headers headers = new RecordHeaders();
    for (JsonNode pair : request.get("headers")) {
      headers.add(pair.get(0).asText(), pair.get(1).binaryValue());
    }
    Object value = deserializer.deserialize("any", headers, request.get("data").binaryValue());
    String text = value instanceof Message message ? JsonFormat.printer().print(message) : value.toString();
    return JSON.createObjectNode().set("value", JSON.readTree(text));
  }

  /** The last file of a descriptor set, in which each file comes after its imports. */
  static FileDescriptor lastFile(JsonNode set) throws Exception {
    Map<String, FileDescriptor> built = new HashMap<>();
    FileDescriptor last = null;
    for (FileDescriptorProto file : FileDescriptorSet.parseFrom(set.binaryValue()).getFileList()) {
      last = FileDescriptor.buildFrom(file, file.getDependencyList().stream().map(built::get).toArray(FileDescriptor[]::new));
      built.put(file.getName(), last);
    }
    return last;
  }
}
