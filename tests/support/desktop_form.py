"""The program behind `Form`. It answers each line of input with what it has received."""

import json
import sys
import tkinter as tk

root = tk.Tk()
root.geometry("400x300+0+0")
events = []
entries = {name: tk.Entry(root, insertofftime=0) for name in ("name", "secret")}
entries["secret"].configure(show="*")


def fields():
    return {name: entry.get() for name, entry in entries.items()}


def pressed(event):
    if event.widget in entries.values():
        event.widget.focus_force()  # There is no window manager to do it.
    if event.num in (4, 5):
        events.append(["wheel", 1 if event.num == 5 else -1])
    else:
        events.append(["down", [event.num, event.x_root, event.y_root]])


def released(event):
    if event.num not in (4, 5):
        events.append(["up", [event.num, event.x_root, event.y_root]])


def answer(*_):
    word, _, colour = sys.stdin.readline().strip().partition(" ")
    if not word:
        return root.destroy()
    root.after_idle(reply, word, colour)


def reply(word, colour):
    root.update()  # It first takes all that the X server has for it.
    if word == "clear":
        for entry in entries.values():
            entry.delete(0, "end")
        root.focus_force()
        events.clear()
    if word != "look":
        root.configure(background=colour or "white")
        root.update()
    print(json.dumps({"events": events, "fields": fields()}), flush=True)


for row, entry in enumerate(entries.values()):
    entry.place(x=20, y=20 + 50 * row, width=300, height=30)
submit = tk.Button(root, text="Submit", command=lambda: events.append(["submit", fields()]))
submit.place(x=20, y=120, width=100, height=40)
root.bind_all("<ButtonPress>", pressed)
root.bind_all("<ButtonRelease>", released)
root.bind_all("<KeyPress>", lambda event: events.append(["key", event.keysym]))
root.bind_all("<KeyRelease>", lambda event: events.append(["key_up", event.keysym]))
root.wait_visibility()
root.tk.createfilehandler(sys.stdin, tk.READABLE, answer)
root.mainloop()
