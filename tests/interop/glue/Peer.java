import com.amazonaws.services.schemaregistry.deserializers.GlueSchemaRegistryKafkaDeserializer;
import com.amazonaws.services.schemaregistry.serializers.GlueSchemaRegistryKafkaSerializer;
import com.amazonaws.services.schemaregistry.serializers.json.JsonDataWithSchema;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.google.protobuf.DescriptorProtos.FileDescriptorProto;
import com.google.protobuf.Descriptors.Descriptor;
import com.google.protobuf.Descriptors.FileDescriptor;
import com.google.protobuf.DynamicMessage;
import com.google.protobuf.TimestampProto;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Map;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.io.DecoderFactory;
import software.amazon.awssdk.auth.credentials.AwsCredentialsProvider;
import software.amazon.awssdk.auth.credentials.EnvironmentVariableCredentialsProvider;

/** AWS's Kafka serializer and deserializer for Glue. It answers each line of JSON with one. Bytes are in base64. */
public final class Peer {
  private static final ObjectMapper JSON = new ObjectMapper();
  private static final AwsCredentialsProvider KEYS = EnvironmentVariableCredentialsProvider.create();

  public static void main(String[] arguments) throws Exception {
    var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    var output = new PrintStream(System.out, true, StandardCharsets.UTF_8);
    var deserializer = new GlueSchemaRegistryKafkaDeserializer(KEYS, settings());
    for (String line; (line = input.readLine()) != null; ) {
      JsonNode request = JSON.readTree(line);
      Object reply = request.has("frame")
          ? describe(deserializer.deserialize("", request.get("frame").binaryValue()))
          : write(request);
      output.println(JSON.writeValueAsString(reply));
    }
  }

  private static Map<String, Object> settings() {
    return new HashMap<>(Map.of(
        "endpoint", System.getenv("AWS_ENDPOINT_URL"),
        "region", System.getenv("AWS_REGION"),
        "registry.name", "shop",
        "schemaAutoRegistrationEnabled", true,
        "avroRecordType", "GENERIC_RECORD",
        "protobufMessageType", "DYNAMIC_MESSAGE"));
  }

  private static byte[] write(JsonNode request) throws Exception {
    Map<String, Object> settings = settings();
    settings.put("dataFormat", request.get("format").asText());
    settings.put("compression", request.get("compression").asText());
    return new GlueSchemaRegistryKafkaSerializer(KEYS, settings).serialize(request.get("topic").asText(), value(request));
  }

  private static Object value(JsonNode request) throws Exception {
    JsonNode schema = request.get("schema");
    JsonNode value = request.get("value");
    switch (request.get("format").asText()) {
      case "AVRO":
        Schema avro = new Schema.Parser().parse(schema.asText());
        return new GenericDatumReader<>(avro).read(null, DecoderFactory.get().jsonDecoder(avro, value.toString()));
      case "JSON":
        return JsonDataWithSchema.builder(schema.asText(), value.toString()).build();
      default:
        FileDescriptor[] imports = {TimestampProto.getDescriptor()};
        FileDescriptor file = FileDescriptor.buildFrom(FileDescriptorProto.parseFrom(schema.binaryValue()), imports);
        Descriptor type = null;
        for (String name : request.get("message").asText().split("\\.")) {
          type = type == null ? file.findMessageTypeByName(name) : type.findNestedTypeByName(name);
        }
        return DynamicMessage.parseFrom(type, value.binaryValue());
    }
  }

  private static Object describe(Object value) throws Exception {
    if (value instanceof DynamicMessage message) {
      String name = message.getDescriptorForType().getFullName();
      int unknown = message.getUnknownFields().asMap().size();
      return Map.of("message", name, "value", message.toByteArray(), "unknown", unknown);
    }
    return JSON.readTree(value instanceof JsonDataWithSchema json ? json.getPayload() : value.toString());
  }
}
