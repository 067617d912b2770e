/** Recognises a gRPC call by its head, and reads its deadline. */
import { type Header, type RequestHead, valuesOf } from './head.js';

/** Any label that some server takes for gRPC, gRPC-Web included. */
export function grpcLabelOf(headers: Header[]): string | undefined {
  return valuesOf(headers, 'content-type').find((label) => /^application\/grpc/i.test(label));
}

/** Whether the label says gRPC itself, with protobuf messages, in a way that every server reads alike. */
export function isProtobufLabel(contentType: string): boolean {
  return /^application\/grpc(\+proto)?$/.test(contentType);
}

/** Whether the request has exactly the form of a gRPC call, so that it may be a stream that its client keeps open. */
export function isGrpcCall({ method, path, query, headers }: RequestHead): boolean {
  return (
    method === 'POST' &&
    query === '' &&
    /^application\/grpc(\+\w+)?$/.test(valuesOf(headers, 'content-type').join()) &&
    /^\/\w+(\.\w+)*\/\w+$/.test(path)
  );
}

const STANDARD_READ =
  /^\/grpc\.(reflection\.v1(alpha)?\.ServerReflection\/ServerReflectionInfo|health\.v1\.Health\/(Check|List|Watch))$/;

/** Server reflection and health checks, which change nothing on any gRPC server. */
export function isStandardRead(head: RequestHead): boolean {
  return STANDARD_READ.test(head.path) && isGrpcCall(head) && !/json/.test(grpcLabelOf(head.headers)!);
}

const MS_PER_UNIT: Record<string, number> = { H: 3_600_000, M: 60_000, S: 1000, m: 1, u: 1e-3, n: 1e-6 };

/** How long the client says that it will wait for the call. Infinity if it does not say. */
export function timeoutMsOf(headers: Header[]): number {
  const [, count, unit] = /^(\d+)([HMSmun])$/.exec(valuesOf(headers, 'grpc-timeout').join()) ?? [];
  return unit === undefined ? Infinity : Number(count) * MS_PER_UNIT[unit]!;
}
