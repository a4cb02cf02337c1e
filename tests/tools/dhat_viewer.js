// Prints what DHAT's own viewer makes of a file: node dhat_viewer.js VIEWER.js FILE
"use strict";
const fs = require("fs");
const vm = require("vm");

// As much of a page as the viewer touches.
class Element {
  constructor(textContent = "") {
    Object.assign(this, { textContent, childNodes: [], style: {}, selectedIndex: 0 });
    this.classList = new Proxy({}, { get: () => () => false });
  }
  appendChild(child) {
    child.parentNode = this;
    this.childNodes.push(child);
    return child;
  }
  replaceChild(child, old) {
    child.parentNode = this;
    this.childNodes = this.childNodes.map((node) => (node === old ? child : node));
  }
  cloneNode() {
    return new Element();
  }
  get text() {
    return this.textContent + this.childNodes.map((node) => node.text).join("");
  }
}

const [viewer, file] = process.argv.slice(2);
const page = {
  document: {
    body: new Element(),
    location: { search: "" },
    createElement: () => new Element(),
    createTextNode: (text) => new Element(text),
  },
  URLSearchParams,
  performance,
  profile: JSON.parse(fs.readFileSync(file, "utf8")),
};
const show = `;onLoad(); gFilename = "export"; gData = profile;
  gSelect.selectedIndex = gSelectData.findIndex((choice) => choice.isDefault);
  buildTree(); displayTree(0, 0, 0); gMainDiv.text`;
console.log(vm.runInNewContext(fs.readFileSync(viewer, "utf8") + show, page));
