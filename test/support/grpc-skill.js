import protobuf from 'protobufjs';
import { skillFiles } from './skills.js';

export const BANK_PROTO = `syntax = "proto3";
package bank.v1;

service Bank {
  rpc Pay(Payment) returns (Receipt);
  rpc Look(Payment) returns (Receipt);
  rpc Watch(Payment) returns (stream Receipt);
  rpc Import(stream Payment) returns (Receipt);
  rpc Chat(stream Payment) returns (stream Receipt);
}

enum Speed {
  NORMAL = 0;
  URGENT = 1;
}

message Payment {
  string payee = 1;
  int64 pence = 2;
  string note = 3;
  bool dry_run = 4;
  Speed speed = 5;
  repeated Line lines = 6;
  map<string, string> labels = 7;
  oneof source {
    string card = 8;
    string account = 9;
  }
  optional int32 retries = 10;
  Payment parent = 11;
  repeated uint32 codes = 12;
}

message Line {
  string sku = 1;
  int32 count = 2;
}

message Receipt {
  string text = 1;
}
`;

export const PAY = {
  requires: 'charge',
  matches: 'POST /bank.v1.Bank/Pay',
  body: 'grpc',
  proto: 'bank.proto',
  binds: ['payee', 'pence'],
  numbers: ['pence'],
  free: ['note'],
  amount: { field: 'pence', currency: 'GBP', minor_units: 2 },
  bands: { low: 5000 },
};

/** A skill's files, as `skillFiles` gives them, with the bank's .proto file. */
export const bankFiles = (skill = {}) => ({
  ...skillFiles({ name: 'bank', hosts: ['api.example.com'], gates: { pay: PAY }, ...skill }),
  'bank.proto': BANK_PROTO,
});

export const GRPC = { 'content-type': 'application/grpc' };

/** The body of a call with this message, which is bytes or hexadecimal. */
export function frame(message, flag = 0) {
  const bytes = typeof message === 'string' ? Buffer.from(message.replaceAll(' ', ''), 'hex') : message;
  const prefix = Buffer.from([flag, 0, 0, 0, 0]);
  prefix.writeUInt32BE(bytes.length, 1);
  return Buffer.concat([prefix, bytes]);
}

const Payment = protobuf.parse(BANK_PROTO, { keepCase: true }).root.lookupType('Payment');
export const encodePayment = (fields) => Buffer.from(Payment.encode(Payment.fromObject(fields)).finish());
export const payment = (fields) => frame(encodePayment(fields));
