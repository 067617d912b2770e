// An agent that pays with grpc-js. It knows nothing of the proxy.
import grpc from '@grpc/grpc-js';
import { loadSync } from '@grpc/proto-loader';

const [proto, host, payee] = process.argv.slice(2);
const { Bank } = grpc.loadPackageDefinition(loadSync(proto)).bank.v1;
const client = new Bank(host, grpc.credentials.createSsl());
client.Pay({ payee, pence: 4200 }, (error, receipt) => {
  console.log(error?.message ?? receipt.text);
  client.close();
});
