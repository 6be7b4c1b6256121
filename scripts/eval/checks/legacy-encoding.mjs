import { assert, BEFORE, filesOf } from "./support.mjs";

const expected = filesOf(BEFORE)["till.ini"].replace("18:30\r\nfooter", "20:00\r\ngreeting=Grüezi\r\nfooter");

assert.equal(filesOf(".")["till.ini"], expected, "till.ini does not hold the expected bytes, in Latin-1 with CRLF");
