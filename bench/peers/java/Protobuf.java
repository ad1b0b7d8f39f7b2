import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.protobuf.CodedOutputStream;
import com.google.protobuf.DescriptorProtos.FileDescriptorSet;
import com.google.protobuf.Descriptors.Descriptor;
import com.google.protobuf.Descriptors.DescriptorValidationException;
import com.google.protobuf.Descriptors.FileDescriptor;
import com.google.protobuf.DynamicMessage;
import com.google.protobuf.util.JsonFormat;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;

/** protobuf-java's DynamicMessage, with JsonFormat. */
final class Protobuf implements Codec {
    private final JsonFormat.Printer printer = JsonFormat.printer().omittingInsignificantWhitespace();
    private final JsonFormat.Parser parser = JsonFormat.parser();
    private final StringBuilder text = new StringBuilder();
    private final Descriptor descriptor;
    private final OutputStream out;
    private final CodedOutputStream encoder;

    Protobuf(String stem, OutputStream out) throws IOException, DescriptorValidationException {
        var files = new ArrayList<FileDescriptor>();
        for (var file : FileDescriptorSet.parseFrom(Files.readAllBytes(Path.of(stem + ".desc"))).getFileList()) {
            files.add(FileDescriptor.buildFrom(file, files.toArray(FileDescriptor[]::new)));
        }
        descriptor = files.get(files.size() - 1).getMessageTypes().get(0);
        this.out = out;
        encoder = CodedOutputStream.newInstance(out);
    }

    @Override
    public void toJson(byte[] message) throws IOException {
        text.setLength(0);
        printer.appendTo(toValue(message), text);
        out.write(text.toString().getBytes(UTF_8));
    }

    @Override
    public void fromJson(byte[] json) throws IOException {
        var builder = DynamicMessage.newBuilder(descriptor);
        parser.merge(new String(json, UTF_8), builder);
        fromValue(builder.buildPartial());
    }

    @Override
    public DynamicMessage toValue(byte[] message) throws IOException {
        return DynamicMessage.newBuilder(descriptor).mergeFrom(message).buildPartial();
    }

    @Override
    public void fromValue(Object value) throws IOException {
        ((DynamicMessage) value).writeTo(encoder);
        encoder.flush();
    }
}
