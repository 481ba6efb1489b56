// The file controls. The server is told first, so that whatever needs the files waits for them.
"use strict";

function request(method, ...args) {
  return new Promise((resolve, reject) => Shiny.shinyapp.makeRequest(method, args, resolve, reject));
}

function post(job, file, onProgress) {
  return new Promise((resolve) => {
    const sending = new XMLHttpRequest();
    sending.open("POST", `upload/${job}`);
    sending.upload.onprogress = ({ loaded }) => onProgress(loaded);
    sending.onloadend = () => resolve(sending.status === 200);
    sending.send(file);
  });
}

async function upload(control, files) {
  if (!files.length) return;
  const bar = control.parentNode.querySelector("progress");
  control.newest = files;
  const job = await request("upload_begin", control.id, files.map(({ name, size }) => ({ name, size })));
  Object.assign(bar, { hidden: !job, value: 0, max: files.reduce((sum, file) => sum + file.size, 1) });
  if (!job) return;
  let sent = 0;
  for (const file of files) {
    const arrived = await post(job, file, (loaded) => (bar.value = sent + loaded));
    if (!arrived || control.newest !== files) break;
    sent += file.size;
  }
  if (control.newest === files) bar.hidden = true;
  await request("upload_end", control.id, job);
}

document.addEventListener("change", ({ target }) => {
  if (!target.matches(".drop input")) return;
  upload(target, [...target.files]);
  target.value = ""; // so that the same file, once mended, can be chosen again
});

// A file dropped beside a control must not replace the page.
document.addEventListener("dragover", (event) => {
  if (event.dataTransfer.types.includes("Files")) event.preventDefault();
});

document.addEventListener("drop", (event) => {
  const files = [...event.dataTransfer.files];
  const control = event.target.closest(".drop")?.querySelector("input");
  if (files.length) event.preventDefault();
  if (control) upload(control, control.multiple ? files : files.slice(0, 1));
});
