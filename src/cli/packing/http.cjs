// Stands for node:http in the packed command. An `import` of it reads all its exports, and on Node 24 its `WebSocket` then
// loads Node's own copy of undici, which takes 3 MB.
module.exports = require('http');
